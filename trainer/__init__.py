"""The workstation side: what runs before and after a person teaches."""
