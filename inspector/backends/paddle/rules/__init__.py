"""The rules for Paddle's ops. One rule serves ProgramDesc and PIR wherever the maths is the same."""
