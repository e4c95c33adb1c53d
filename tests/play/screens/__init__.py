"""The page in Chromium. It is a package so that its files share one browser, which closes before other tests run."""
