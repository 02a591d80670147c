"""`python -m vessel_monai.cli`, which is what torchrun starts."""

from vessel_monai.cli import main

raise SystemExit(main())
