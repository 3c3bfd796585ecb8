"""One adapter per provider. An adapter only translates; the runner retries and stores."""
