"""What the commands do, as functions: each joins the packages below into one job."""
