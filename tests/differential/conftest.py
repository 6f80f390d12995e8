import pytest
from comparison import Card


@pytest.fixture(scope="session")
def open_card():
    """Gives a Card for these arguments. PyTorch is slow to start, so each stays open."""
    cards = {}

    def opened(*arguments, **environment):
        key = (arguments, *environment.items())
        if key not in cards:
            cards[key] = Card(*arguments, **environment)
        return cards[key]

    yield opened
    for card in cards.values():
        card.close()


@pytest.fixture
def card(isolated, open_card):
    return open_card()
