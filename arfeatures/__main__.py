from arfeatures.cli import main

main()
