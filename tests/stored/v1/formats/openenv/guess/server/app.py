from openenv.core.env_server import create_app

from server.game import Game, Guess, Hint

app = create_app(Game, Guess, Hint, env_name="guess")
