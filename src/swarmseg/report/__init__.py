"""Pictures and pages that show a result. Import the module that you need: some load Matplotlib."""
