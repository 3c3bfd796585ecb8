"""Tables, plots and pages made from a scored run."""
