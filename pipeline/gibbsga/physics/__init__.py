"""Models, Gibbs curves, ground states and the learner: arrays in, arrays out."""
