"""The parts of `deep_research`: asking the model, checking quotations, and the report."""
