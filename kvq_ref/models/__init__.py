"""The eight estimators: four rules in two spaces. Import them from :mod:`kvq_ref`."""
