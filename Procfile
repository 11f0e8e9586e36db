web: python -m bridge serve --host 0.0.0.0
