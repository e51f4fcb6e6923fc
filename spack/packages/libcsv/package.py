from spack.package import depends_on, license, version

try:
    from spack_repo.builtin.build_systems.autotools import AutotoolsPackage
except ImportError:  # before Spack 1.0
    from spack.package import AutotoolsPackage


class Libcsv(AutotoolsPackage):
    """A CSV parser in C, which Weft needs."""

    homepage = "https://github.com/rgamble/libcsv"
    git = "https://github.com/rgamble/libcsv.git"
    license("LGPL-2.1-or-later")
    version("3.0.3", commit="b1d5212831842ee5869d99bc208a21837e4037d5")

    force_autoreconf = True
    for tool in ("autoconf", "automake", "libtool", "m4"):
        depends_on(tool, type="build")
    depends_on("c", type="build")
