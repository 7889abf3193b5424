"""Anatomy, motion, distortion, resampling, confounds and denoising."""
