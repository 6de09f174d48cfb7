"""Ways to make a bare repository misbehave."""

import shlex


def hook(origin, name, script):
    origin.write({f"hooks/{name}": f"#!/bin/sh\n{script}\n"})
    path = origin.path / "hooks" / name
    path.chmod(0o755)
    return path


def refuse_file(origin, name):
    """As a size rule does, it looks at every commit of the push."""
    script = f"""
        while read old new ref; do
            if git rev-list --objects $new --not --all | grep -q {name}; then
                echo "{name} is over the limit" >&2
                exit 1
            fi
        done
    """
    return hook(origin, "pre-receive", script)


def serve_through(clone, service, script):
    """Runs `script` in place of the remote's upload-pack or receive-pack. There, `serve` runs the real one."""
    path = clone.path.with_name(f"{clone.path.name}-{service}")
    path.write_text(f'origin="$1"\nserve() {{ git {service} "$origin"; }}\n{script}\n')
    clone.git("config", f"remote.origin.{service.replace('-', '')}", shlex.join(["sh", str(path)]))


def without_atomic_push(origin):
    origin.git("config", "receive.advertiseAtomic", "false")
