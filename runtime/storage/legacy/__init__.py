"""All that knows an older format. Each module has an `upgrade`, applied in memory on reading."""

RETIRED = ("dual", "kernel")  # learners whose stored agents still act
