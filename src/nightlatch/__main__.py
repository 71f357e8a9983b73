from nightlatch.cli import main

main()
