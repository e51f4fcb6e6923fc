from spack.package import conflicts, depends_on, license, variant, version

try:
    from spack_repo.builtin.build_systems.cmake import CMakePackage
except ImportError:  # before Spack 1.0
    from spack.package import CMakePackage


class Weft(CMakePackage):
    """MPI jobs that stop and resume on any number of ranks, bit for bit."""

    # Built from a checkout, by `spack dev-build` or `spack develop`.
    has_code = False
    license("Apache-2.0")
    version("0.1.0")

    variant("cuda", default=False, description="Run kernels on NVIDIA GPUs")
    variant("nccl", default=True, when="+cuda", description="Move device memory with NCCL")
    variant("openmp", default=False, description="Run host kernels on threads")

    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("mpi@3.1:")
    depends_on("kokkos@3.4:4")
    depends_on("kokkos+openmp", when="+openmp")
    depends_on("kokkos~cuda", when="~cuda")
    depends_on("kokkos+cuda+cuda_lambda+cuda_constexpr+wrapper", when="+cuda")
    depends_on("cuda", when="+cuda")
    depends_on("nccl@2.18:", when="+nccl")
    depends_on("boost@1.71:+program_options")
    depends_on("fmt@9:")
    depends_on("highway@1:")
    depends_on("libdeflate")
    depends_on("nlohmann-json@3.10:")
    depends_on("utf8proc")
    depends_on("xxhash@0.8:")
    depends_on("zlib-api")
    depends_on("zstd@1.4:")
    depends_on("googletest@1.11:", type="test")

    conflicts("platform=darwin", msg="Weft needs Linux")
    conflicts("platform=windows", msg="Weft needs Linux")

    def cmake_args(self) -> list[str]:
        return [
            self.define("WEFT_BUILD_TESTS", self.run_tests),
            self.define("WEFT_WITH_NCCL", self.spec.satisfies("+nccl")),
            self.define_from_variant("WEFT_REQUIRE_CUDA", "cuda"),
        ]
