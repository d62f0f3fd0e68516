"""A question's files, inputs and instructions on Trace and Review."""

from base64 import b64encode
from io import BytesIO
from pathlib import Path

from PIL import Image, ImageDraw
from playwright.sync_api import expect

from support.in_memory import in_memory


def test_files_are_shown_on_trace_and_review(serve, page, grid, server, store, shot):
    bill = Image.new("RGB", (400, 260), "ivory")
    ImageDraw.Draw(bill).text((30, 100), "Total: 120.50", "black", font_size=40)
    for name in ("bill.png", "order.pdf"):
        bill.save(name)
    bill.rotate(180).save(turned := BytesIO(), "PNG")
    Path("suite.toml").write_text('instructions = "Reply with a number."')
    Path("questions.csv").write_text(
        "question,answer,files,input.shop\nTotal?,120.50,bill.png | order.pdf,s1\n"
    )

    async def turns_it(messages, model):
        image = {"type": "image", "mime_type": "image/png", "base64": b64encode(turned.getvalue()).decode()}
        return await model.ainvoke([*messages, {"role": "user", "content": [image]}])

    server.script = lambda request: "120.50"
    with in_memory(turns_it=turns_it):
        experiment = grid.run(suite="questions.csv", architectures=["python:turns_it"]).experiment
    (stored,) = store.trials.each(experiment.id)
    app = serve()
    for name, query in (("review", f"experiment={experiment.id}"), ("trace", f"trial={stored.id}")):
        page.goto(f"{app.url}/{name}?{query}")
        expect(page.get_by_role("button", name="Download PDF")).to_be_visible()
        expect(page.get_by_test_id("stImage")).to_have_count(2)
        expect(page.get_by_text('Inputs: {"shop": "s1"}')).to_be_visible()
        shot(page, f"files-{name}", 1700)
    expect(page.get_by_alt_text("An image in this message")).to_be_attached()
