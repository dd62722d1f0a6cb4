"""The ops that the reference may call. ATen also has ops that read and write files, so nothing else is."""

from inspector.backends.pytorch.backend import DIALECT

_WITHOUT_A_RULE = """
_cdist_forward _embedding_bag _fft_c2c _fft_c2r _fft_r2c _native_multi_head_attention _transformer_encoder_layer_fwd
affine_grid_generator angle bilinear bincount blackman_window bucketize cdist col2im complex conj cross
cummax cummin cumprod diag diag_embed digamma embedding_bag erfinv fake_quantize_per_channel_affine
fake_quantize_per_tensor_affine fft_fft fft_fft2 fft_fftn fft_fftshift fft_ifft fft_ifft2 fft_ifftn fft_ifftshift
fft_irfft fft_irfft2 fft_irfftn fft_rfft fft_rfft2 fft_rfftn hamming_window hann_window imag inverse isin istft
kthvalue lgamma linalg_cross linalg_det linalg_inv linalg_solve logcumsumexp masked_scatter max_unpool2d max_unpool3d
median polar real rot90 searchsorted sinc stft take tensordot trace view_as_complex view_as_real
"""
ALLOWED = frozenset([*DIALECT.rules, *_WITHOUT_A_RULE.split()])
