"""A thermometer for genetic algorithms on spin glasses."""
