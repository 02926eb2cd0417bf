"""What we know of JAX and CUDA, release by release."""
