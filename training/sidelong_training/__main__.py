"""For `torchrun -m sidelong_training`."""

from sidelong_training.cli import main

if __name__ == "__main__":
    main()
