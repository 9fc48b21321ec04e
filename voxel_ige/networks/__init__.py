"""The encoders, the feature network, the initial estimator and the energy."""
