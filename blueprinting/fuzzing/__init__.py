"""Making, varying and reducing programs: for any IR through its adapter, or from a schema alone."""
