"""A support agent behind an HTTP endpoint. It prints its address, and answers the question in each POST."""

from http.server import BaseHTTPRequestHandler, HTTPServer

from anthropic_app import answer


class Questions(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        reply = answer(self.rfile.read(int(self.headers["content-length"])).decode())
        self.send_response(200)
        self.end_headers()
        self.wfile.write(reply.encode())


with HTTPServer(("127.0.0.1", 0), Questions) as server:
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
