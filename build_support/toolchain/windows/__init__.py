"""Finds Visual Studio, clang-cl and MSYS2. These modules can be imported on any system."""
