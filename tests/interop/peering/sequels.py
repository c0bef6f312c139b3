"""Requests whose answer depends on what was done with a code or a token before."""

from .flows import Client, Tokens
from .web import Request


def again(request: Request) -> Request:
    request.succeed()
    return request


def after_failing(request: Request, **mistake: object) -> Request:
    request.but(**mistake).send()
    return request


def replayed_code(client: Client, **changes: object) -> Tokens:
    """The tokens from a code that was then presented again."""
    request = client.redeem()
    tokens = request.succeed()
    request.but(**changes).send()
    return tokens


def replayed_refresh(client: Client) -> Tokens:
    """The successors of a refresh token that was then presented again."""
    request = client.refresh()
    tokens = request.succeed()
    request.send()
    return tokens


def rotated(client: Client) -> Tokens:
    tokens = client.login()
    client.refresh(tokens).succeed()
    return tokens


def narrowed(client: Client) -> Tokens:
    return client.refresh(client.login(scope="read write"), scope="read").succeed()


def revoked(client: Client, kind: str, **changes: object) -> Tokens:
    """The tokens of a login, after a request to revoke one of them."""
    tokens = client.login()
    client.revoke(tokens[kind], **changes).send()
    return tokens
