"""What a release offered or stored keeps working. `record.py` wrote `data` with released code."""
