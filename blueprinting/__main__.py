from blueprinting.cli.main import main

raise SystemExit(main())
