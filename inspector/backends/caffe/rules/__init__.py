"""Rules for Caffe's layers, one module per family."""
