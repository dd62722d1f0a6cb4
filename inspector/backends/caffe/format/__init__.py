"""Caffe's two files, read into plain layers. What a layer computes is for the lowering and the interpreter to say."""
