"""JointAVBench's tables and plots."""
