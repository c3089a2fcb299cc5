"""Every route refuses what it does not declare, so that a slip never does more than was meant."""

import pytest

MODEL = "/v1/models/shop"


@pytest.fixture(scope="module")
def document(api):
    return api.ok("GET", "/openapi.json")


@pytest.fixture
def routes(api, shop, document):
    """The method, URL and OpenAPI operation of every route. The URLs name things that exist, and none may change."""

    def everything():
        watched = ("/v1/datasets", "/v1/datasets/shop/observations", "/v1/comparisons", "/v1/schedules")
        lists = (f"{MODEL}/{part}" for part in ("versions", "links", "backtests", "runs"))
        return [api.ok("GET", url) for url in (*watched, *lists, MODEL, "/v1/jobs?model=shop")]

    api.append(shop, [{"unique_id": "a", "ds": "2024-02-29", "y": 1}])  # something to undo
    before = everything()
    names = {"name": shop, "id": api.ok("GET", "/v1/jobs?model=shop")["items"][0]["id"], "number": 1}
    yield [
        (method.upper(), path.format(**names), operation)
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
    ]
    assert everything() == before


def options(operation):
    return {each["name"]: each["schema"] for each in operation.get("parameters", ()) if each["in"] == "query"}


def test_every_route_refuses_an_unknown_option_and_lists_its_own(api, routes):
    for method, url, operation in routes:
        detail = api.refused(422, method, url, params={"colour": "red"})["detail"]
        assert detail.startswith("colour: ")
        assert all(name in detail for name in options(operation))


def test_every_write_refuses_a_dry_run_unless_it_declares_one(api, routes):
    for method, url, operation in routes:
        if method != "GET" and "dry_run" not in options(operation):
            assert api.refused(422, method, url, params={"dry_run": True})["errors"][0]["field"] == "dry_run"


def test_every_write_that_declares_a_dry_run_honours_it(api, routes, sales):
    file = sales(ids=["a", "b", "c", "d"], seed=1).to_csv(index=False)
    honouring = [route for route in routes if "dry_run" in options(route[2])]
    assert honouring
    for method, url, operation in honouring:
        wanted = {"dry_run": True, "force": True, "series": "a", "from": "2024-02-01"}
        params = {name: value for name, value in wanted.items() if name in options(operation)}
        api.ok(method, url, params=params, content=file if "requestBody" in operation else None)


def test_every_route_refuses_two_values_for_an_option_that_takes_one(api, routes):
    for method, url, operation in routes:
        for name, schema in options(operation).items():
            if "array" not in str(schema):
                assert f"{name}: given more than once" in api.refused(422, method, f"{url}?{name}=1&{name}=0")["detail"]


@pytest.mark.parametrize("chunked", [False, True])
def test_every_route_without_a_body_refuses_one(api, shop, routes, chunked):
    api.forecast(shop)  # an answer kept in memory is guarded too
    for method, url, operation in routes:
        if "requestBody" not in operation:
            body = iter([b"{}", b'{"version": 1}']) if chunked else b'{"version": 1}'
            assert "takes no body" in api.refused(422, method, url, content=body)["detail"]


def test_every_body_of_settings_refuses_an_unknown_field(api, routes):
    for method, url, operation in routes:
        if list(operation.get("requestBody", {}).get("content", ())) == ["application/json"]:
            errors = api.refused(422, method, url, json={"colour": "red"})["errors"]
            assert "colour" in [error["field"] for error in errors]


def test_what_says_nothing_new_is_accepted(api, shop):
    assert api.forecast(shop, series=["a", "b"], format=["json", "json"]) == api.forecast(shop, series="a,b")
    for body in ("", "{}", " null\n"):  # what some HTTP libraries send with every request
        api.ok("DELETE", f"{MODEL}/pin", content=body)
