"""How often a question brings the right folded photo back, through the proxy and a real multimodal embedder.

python -m benchmarks.image_recall PHOTOS [--model NAME]

It needs the sentence-transformers extra. PHOTOS is the skimage/data folder of an installed scikit-image.
"""

import argparse
import base64
import mimetypes
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

from support.histories import chatter
from support.pictures import Talk, urls_in
from support.provider import Provider
from support.proxy import Proxy, wait_for

QUESTIONS = tomllib.loads(Path(__file__).with_name("image_questions.toml").read_text())
WINDOW = 8192


def data_url(path: Path) -> str:
    return f"data:{mimetypes.guess_type(path)[0]};base64,{base64.b64encode(path.read_bytes()).decode()}"


def folded_album(proxy: Proxy, urls: list[str]) -> Talk:
    """The words around the photos say nothing about them, and no model describes them."""
    vectors = proxy.services.vectors
    wait_for(lambda: vectors.sees_images and vectors.status()["state"] == "ready", 600)
    talk = Talk("chat", proxy)
    for url in urls:
        talk.add("Look at this.", url)
    # The same two messages again and again, so that the embedder has little else to do.
    talk.history += chatter(84) * (WINDOW // 42)
    talk.say("Fine.")
    talk.say("Good.")
    proxy.http.get("/health")
    wait_for(lambda: not proxy.services.calls.status()["queued"], 1200)
    return talk


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--model", default="google/siglip-base-patch16-224")
    arguments = parser.parse_args()
    urls = {name: data_url(arguments.photos / name) for name in QUESTIONS["about"]}
    cases = [(question, [urls[name]]) for name, questions in QUESTIONS["about"].items() for question in questions]
    cases += [(question, []) for question in QUESTIONS["unrelated"]]
    vectors = {"backend": "sentence-transformers", "model": arguments.model, "query_ms": 60_000}
    provider, counts = Provider(WINDOW), Counter[tuple[str, str]]()
    with tempfile.TemporaryDirectory() as folder:
        proxy = Proxy(upstream=provider.url, data_dir=folder, vectors=vectors)
        try:
            talk = folded_album(proxy, list(urls.values()))
            for question, wanted in cases:
                talk.ask(question).raise_for_status()
                shown = urls_in(provider.seen.pop().items)
                outcome = "no photo" if not shown else "the right photo" if shown == wanted else "a wrong photo"
                counts["about a photo" if wanted else "unrelated", outcome] += 1
        finally:
            proxy.stop()
            provider.stop()
    for (kind, outcome), count in sorted(counts.items()):
        print(f"{kind}: {count} brought {outcome}")


if __name__ == "__main__":
    main()
