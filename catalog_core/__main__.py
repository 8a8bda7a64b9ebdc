from catalog_core.cli.main import main

main()
