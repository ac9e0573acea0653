"""The `ardiff` command."""

from ardiff.core.interrupts import interrupt_quietly
from ardiff.core.threads import share_cores, use_huge_pages


def main() -> None:
    interrupt_quietly()
    share_cores()
    use_huge_pages()
    from ardiff.cli import app

    app.main()


if __name__ == "__main__":
    main()
