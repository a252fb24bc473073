"""What a study is made of. The studies themselves are in `innersay.studies`."""
