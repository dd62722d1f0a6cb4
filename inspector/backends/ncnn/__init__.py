"""ncnn: NAME.param beside NAME.bin."""
