import re
from pathlib import Path

import pytest

STEPS = [
    *("put_dataset", "append_observations", "put_model", "get_forecast", "post_forecast", "put_schedule"),
    *("pin_version", "roll_back", "create_link", "plan_memory", "start_comparison", "serve_entry"),
    *("post_scenario", "start_backtest"),
]


@pytest.fixture(scope="module")
def specification(api):
    return api.ok("GET", "/openapi.json")


def operations(specification):
    paths = specification["paths"].items()
    return {each["operationId"]: (method.upper(), path, each) for path, item in paths for method, each in item.items()}


def examples(specification, operation):
    for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
        reference = content["schema"].get("anyOf", [content["schema"]])[0].get("$ref", "")
        schema = specification["components"]["schemas"].get(reference.split("/")[-1], {})
        listed = content["schema"].get("examples") or schema.get("examples", [])
        for example in [content["example"]] if "example" in content else listed:
            yield {"json" if media_type == "application/json" else "content": example}


def test_every_example_in_the_openapi_document_works(api, specification):
    routes = operations(specification)
    assert {step for step, (_, _, operation) in routes.items() if "requestBody" in operation} <= set(STEPS)
    made = {}  # the example's id is 1, and this server has made others before
    for step in [*STEPS, "get_version", "get_observations", "delete_schedule"]:
        method, path, operation = routes[step]
        parameters = operation.get("parameters", [])
        values = {each["name"]: each["schema"]["examples"][0] for each in parameters if each["in"] == "path"} | made
        bodies = list(examples(specification, operation))
        assert bool(bodies) == ("requestBody" in operation)
        for body in bodies or [{}]:
            answer = api.ok(method, path.format(**values), **body)
        if step in ("put_model", "serve_entry", "start_backtest"):
            api.finish(answer)
        if step == "start_comparison":
            made = {"id": answer["id"]}


def test_the_docs_page_needs_nothing_from_elsewhere(api):
    assets = re.findall(r'(?:src|href)="([^"]+)"', api.get("/docs").text)
    assert assets
    assert all(asset.startswith("/") and api.get(asset).is_success for asset in assets)


def test_the_manual_lists_every_route(specification):
    manual = (Path(__file__).parents[2] / "docs" / "api.md").read_text()
    assert [path for method, path, _ in operations(specification).values() if f"{method} {path}`" not in manual] == []
