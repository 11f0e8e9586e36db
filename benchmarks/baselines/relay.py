"""Verifies, renders and posts over a kept connection. It stores nothing, so it is this stack's limit."""

import json

import stripe
from flask import Flask, request

from benchmarks.baselines.receipt import HEADERS, SECRET, URL, receipt
from bridge.net.http import HttpClient

app, client = Flask(__name__), HttpClient(keep_alive=True)


@app.post("/webhooks/stripe")
def webhook():
    body = request.get_data()
    stripe.WebhookSignature.verify_header(body.decode(), request.headers["Stripe-Signature"], SECRET, 300)
    mail = json.dumps(receipt(json.loads(body))).encode()
    return "", client.request("POST", URL, headers=HEADERS, body=mail, timeout=10).status
