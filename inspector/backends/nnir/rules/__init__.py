"""The ops of AMD MIVisionX, as its code generator and its kernels treat them."""
