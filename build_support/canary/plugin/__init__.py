"""The canary's extension that is compiled against both Python and CUDA."""
