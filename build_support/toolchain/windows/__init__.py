"""Visual Studio, clang-cl, MSYS2 and what else only Windows has. Importable on every host."""
