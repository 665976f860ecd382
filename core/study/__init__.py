"""The cholecystitis study: a cohort, seven classifiers, and the one that a site adopts."""
