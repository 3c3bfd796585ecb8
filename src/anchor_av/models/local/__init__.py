"""Models that run on this machine. Only this package and `segmenting` import torch."""

import os

# Torch's threads spin while they wait for each other, which makes a model several times slower as
# soon as anything else wants a core. The variable is read once, when torch is first imported.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
