"""A FastAPI application with its own sign-in, in which each person can correct their memory."""

import secrets
from contextlib import asynccontextmanager
from typing import Annotated

import models
import uvicorn
from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPBasic, HTTPBasicCredentials

from memory_plugins import MemoryStore
from memory_plugins.web import create_app

# These stand in for your own accounts.
PASSWORDS = {name: secrets.token_urlsafe(9) for name in ("jane", "bob", "support")}


def signed_in(given: Annotated[HTTPBasicCredentials, Depends(HTTPBasic())]) -> str:
    password = PASSWORDS.get(given.username)
    if not (password and secrets.compare_digest(given.password.encode(), password.encode())):
        raise HTTPException(401, "Wrong name or password.", {"WWW-Authenticate": "Basic"})
    return given.username


def is_staff(name: Annotated[str, Depends(signed_in)]) -> bool:
    return name == "support"


llm = models.store_llm()
store = MemoryStore("./example-memory", agent_id="shop", llm=llm)


@asynccontextmanager
async def lifespan(app: FastAPI):
    async with store:
        yield


app = FastAPI(lifespan=lifespan)
app.mount("/memory", create_app(store, llm, user_id=signed_in, operator=is_staff))


@app.get("/")
def home() -> RedirectResponse:
    return RedirectResponse("/memory/")


if __name__ == "__main__":
    for name, password in PASSWORDS.items():
        print(f"Sign in as {name} with the password {password}")
    uvicorn.run(app, port=8000)
