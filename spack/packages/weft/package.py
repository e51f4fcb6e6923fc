from spack.package import conflicts, depends_on, license, variant, version

try:
    from spack_repo.builtin.build_systems.cmake import CMakePackage
    from spack_repo.builtin.build_systems.cuda import CudaPackage
except ImportError:  # before Spack 1.0
    from spack.package import CMakePackage, CudaPackage


class Weft(CMakePackage, CudaPackage):
    """MPI jobs that stop and resume on any number of ranks, bit for bit."""

    # Built from a checkout, by `spack dev-build` or `spack develop`.
    has_code = False
    license("Apache-2.0")
    version("0.1.0")

    variant("cuda", default=False, description="Run kernels on NVIDIA GPUs")
    # CudaPackage allows several, but Kokkos is built for one.
    variant(
        "cuda_arch",
        default="none",
        values=("none", *CudaPackage.cuda_arch_values),
        multi=False,
        sticky=True,
        when="+cuda",
        description="CUDA architecture",
    )
    variant("nccl", default=True, when="+cuda", description="Move device memory with NCCL")
    variant("parquet", default=False, description="Read Parquet files")
    variant("openmp", default=False, description="Run host kernels on threads")

    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("mpi@3.1:")
    depends_on("kokkos@3.4:5")
    depends_on("kokkos+openmp", when="+openmp")
    depends_on("kokkos~cuda", when="~cuda")
    depends_on("kokkos+cuda+cuda_constexpr+wrapper", when="+cuda")
    # Kokkos 5 always has lambdas, and no variant for them.
    depends_on("kokkos+cuda_lambda", when="+cuda ^kokkos@:4")
    depends_on("cuda@12:", when="+cuda")  # for C++20
    depends_on("nccl@2.18:", when="+nccl")
    # Weft's CMake takes the architecture from Kokkos.
    for arch in CudaPackage.cuda_arch_values:
        depends_on(f"kokkos cuda_arch={arch}", when=f"+cuda cuda_arch={arch}")
        depends_on(f"nccl cuda_arch={arch}", when=f"+nccl cuda_arch={arch}")
    depends_on("boost@1.71:+program_options")
    depends_on("fmt@9:")
    depends_on("highway@1:")
    depends_on("libcsv")
    depends_on("libdeflate")
    depends_on("nlohmann-json@3.10:")
    depends_on("pcre2@10.40:+jit")
    depends_on("arrow@14:+shared+parquet+snappy+zlib+zstd+lz4", when="+parquet")
    depends_on("utf8proc")
    depends_on("xxhash@0.8:")
    depends_on("zlib-api")
    depends_on("zstd@1.4:")
    depends_on("googletest@1.11:", type="test")

    conflicts(
        "cuda_arch=none",
        when="+cuda",
        msg="Weft with +cuda needs the architecture of your GPU, such as cuda_arch=90 for an H100",
    )
    conflicts("platform=darwin", msg="Weft needs Linux")
    conflicts("platform=windows", msg="Weft needs Linux")

    def cmake_args(self) -> list[str]:
        return [
            self.define("WEFT_BUILD_TESTS", self.run_tests),
            self.define("WEFT_WITH_NCCL", self.spec.satisfies("+nccl")),
            self.define_from_variant("WEFT_WITH_PARQUET", "parquet"),
            self.define_from_variant("WEFT_REQUIRE_CUDA", "cuda"),
        ]
