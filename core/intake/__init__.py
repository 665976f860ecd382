"""Files to scans: pixels at full depth, with their scale, orientation and identity."""
