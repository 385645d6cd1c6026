"""Installs `kernels/` and `service/` under `victre_py`, and compiles the CUDA C++ for the CPU."""

from pathlib import Path

from setuptools import Extension, find_packages, setup

setup(
    packages=[*find_packages(include=["victre_py*"]), "victre_py.kernels", "victre_py.service"],
    package_dir={"victre_py.kernels": "kernels", "victre_py.service": "service"},
    package_data={
        "": ["*.cu", "*.cpp", "*.cuh", "*.h", "**/*.toml", "**/*.csv", "py.typed"],
        "victre_py.service": ["page/*"],
    },
    ext_modules=[
        Extension(
            "victre_py.device._cpu_kernels",
            sources=["kernels/cpu.cpp"],
            depends=[str(path) for path in sorted(Path("kernels").glob("*.*"))],
            extra_compile_args=[
                "-std=c++17",
                "-O3",
                "-fno-math-errno",
                "-fno-trapping-math",
                "-fno-wrapv",
            ],
        )
    ],
)
