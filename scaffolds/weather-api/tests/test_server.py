import unittest

from weather.server import respond
from weather.settings import Settings


class ServerTest(unittest.TestCase):
    def test_a_known_city_gets_its_forecast_in_the_chosen_units(self):
        status, body = respond(Settings(0, "fahrenheit", ""), "/forecast?city=Lisbon", "")
        self.assertEqual((status, body["temperature"]), (200, 63.5))

    def test_an_unknown_city_is_not_found(self):
        self.assertEqual(respond(Settings(0, "celsius", ""), "/forecast?city=x", "")[0], 404)

    def test_a_wrong_key_is_refused(self):
        self.assertEqual(respond(Settings(0, "celsius", "a"), "/forecast?city=oslo", "b")[0], 401)
