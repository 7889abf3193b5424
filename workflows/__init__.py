"""The Nipype graph: builders and thin interfaces."""

import os

# Nipype looks for a newer release on import unless these are set first.
os.environ["NIPYPE_NO_ET"] = os.environ["NO_ET"] = "1"
