"""Caffe: its files, its rules, and our interpreter of it."""
