"""A web service that logs each prediction without waiting for the monitor's store.

    STORE=fraud.db uvicorn examples.service:app --workers 4
    curl -d '{"id": "a1", "amount": 950, "country": "fr"}' localhost:8000/predict
    curl -d '{"id": "a1", "is_fraud": true}' localhost:8000/label
    streameval monitor status fraud.db

On several hosts, STORE is a PostgreSQL URL. FastAPI takes the same `lifespan`.
"""

import os
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

import streameval as se


def fraud_score(amount):
    return amount / (amount + 500)


@asynccontextmanager
async def lifespan(_):
    """Each worker has its own buffer, and flushes it as it shuts down."""
    metrics = se.Suite(f1=se.F1(), auc=se.ROCAUC())
    with se.Monitor(os.environ["STORE"], metrics) as monitor, monitor.buffered() as log:
        yield {"log": log}


async def predict(request):
    payment = await request.json()
    score = fraud_score(payment["amount"])
    log = request.state.log
    log.log_predictions(payment["id"], score >= 0.5, y_score=score, group=payment["country"])
    return JSONResponse({"score": score})


async def label(request):
    outcome = await request.json()
    request.state.log.log_labels(outcome["id"], outcome["is_fraud"])
    return JSONResponse({})


async def health(request):
    return JSONResponse({"worker": os.getpid(), **request.state.log.counts()})


async def refused(_, error):
    return JSONResponse({"error": str(error)}, 422)


app = Starlette(
    routes=[
        Route("/predict", predict, methods=["POST"]),
        Route("/label", label, methods=["POST"]),
        Route("/health", health),
    ],
    lifespan=lifespan,
    exception_handlers={se.InputError: refused},
)
