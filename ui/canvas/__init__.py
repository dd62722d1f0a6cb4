"""The graph view: from a step to a picture, to a laid-out scene, to pixels."""
