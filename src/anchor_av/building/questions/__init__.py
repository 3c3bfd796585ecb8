"""Questions from raw video, by JointAVBench's pipeline (Chao et al., ICLR 2026)."""
