"""Write new questions on raw videos, by JointAVBench's pipeline."""
